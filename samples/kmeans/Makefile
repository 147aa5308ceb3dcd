CFLAGS ?= -O2 -Wall -Wextra
LDLIBS = -lm

all: kmeans score

kmeans: kmeans.o points.o
score: score.o points.o

kmeans.o points.o score.o: points.h

clean:
	rm -f kmeans score *.o

.PHONY: all clean
