CFLAGS ?= -O2

all: png lossless

png: main.c stb_image_write.h pnm.h
	$(CC) $(CFLAGS) -o $@ main.c -lm

lossless: lossless.c pnm.h
	$(CC) $(CFLAGS) -o $@ lossless.c -lpng
