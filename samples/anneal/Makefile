CFLAGS ?= -O2 -Wall -Wextra
LDLIBS = -lm

all: anneal score

anneal: anneal.o netlist.o
score: score.o netlist.o

anneal.o netlist.o score.o: netlist.h

clean:
	rm -f anneal score *.o

.PHONY: all clean
