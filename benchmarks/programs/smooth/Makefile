CFLAGS ?= -O2

smooth: main.c pnm.h
	$(CC) $(CFLAGS) -o $@ main.c -lm
