prog: main.o libwork.a
	$(CC) main.o -L. -lwork -o $@
libwork.a: libwork.a(work.o)
