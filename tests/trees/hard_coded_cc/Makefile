override CC = gcc
prog: main.o work.o
	$(CC) -s $^ -o $@
work.o: work.c
	$(shell command -v gcc) -O2 -c work.c
