CFLAGS ?= -O2

resize: main.c stb_image_resize.h pnm.h
	$(CC) $(CFLAGS) -o $@ main.c -lm
