CFLAGS ?= -O2 -Wall -Wextra
LDLIBS = -lm

frames: frames.c

clean:
	rm -f frames

.PHONY: clean
