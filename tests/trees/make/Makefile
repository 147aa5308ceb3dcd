CFLAGS = -O2 -MMD -MP
prog: main.o work.o
	$(CC) $^ -o $@
-include main.d work.d
