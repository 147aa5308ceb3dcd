CFLAGS ?= -O2

all: dxt score distance

dxt: main.c stb_dxt.h pnm.h
	$(CC) $(CFLAGS) -o $@ main.c -lm

score distance: %: %.c bc1.h pnm.h
	$(CC) $(CFLAGS) -o $@ $< -lm
