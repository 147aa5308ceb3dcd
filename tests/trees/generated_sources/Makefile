prog: main.o work.o table.o
	$(CC) $^ -o $@
table.c: generator
	./generator > $@
