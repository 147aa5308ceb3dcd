CPPFLAGS = -I../lib
prog: main.o
	$(CC) main.o ../lib/work.o -o $@
