CFLAGS ?= -O2

sdf: main.c stb_truetype.h pnm.h
	$(CC) $(CFLAGS) -o $@ main.c -lm
