CFLAGS ?= -O2 -Wall -Wextra
LDLIBS = -lm

all: locate score

locate: locate.o drive.o
score: score.o drive.o

locate.o drive.o score.o: drive.h

clean:
	rm -f locate score *.o

.PHONY: all clean
