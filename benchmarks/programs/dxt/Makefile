CFLAGS ?= -O2

all: dxt score

dxt: main.c stb_dxt.h pnm.h
	$(CC) $(CFLAGS) -o $@ main.c -lm

score: score.c pnm.h
	$(CC) $(CFLAGS) -o $@ score.c -lm
