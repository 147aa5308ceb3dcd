CFLAGS ?= -O2 -Wall -Wextra
LDLIBS = -lm

all: encode score

encode: encode.o codec.o scene.o
score: score.o codec.o scene.o

encode.o score.o codec.o scene.o: scene.h
encode.o score.o codec.o: codec.h

clean:
	rm -f encode score *.o

.PHONY: all clean
