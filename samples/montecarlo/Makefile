CFLAGS ?= -O2 -Wall -Wextra
LDLIBS = -lm

price: price.o gaussian.o

price.o gaussian.o: gaussian.h

clean:
	rm -f price *.o

.PHONY: clean
