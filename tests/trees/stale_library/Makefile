prog: main.o lib/libwork.a
	$(CC) $^ -o $@
lib/libwork.a:
	mkdir -p lib && $(CC) -c work.c && $(AR) rcs $@ work.o
