CFLAGS ?= -O2 -Wall -Wextra
LDLIBS = -lm

search: search.o collection.o

search.o collection.o: collection.h

clean:
	rm -f search *.o

.PHONY: clean
