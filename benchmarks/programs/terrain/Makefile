CFLAGS ?= -O2

terrain: main.c stb_perlin.h pnm.h
	$(CC) $(CFLAGS) -o $@ main.c -lm
