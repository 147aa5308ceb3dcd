prog: main.o work.o
	$(CC) $^ -o $@
