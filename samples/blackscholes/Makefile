CFLAGS ?= -O2 -Wall -Wextra
LDLIBS = -lm

risk: risk.c

clean:
	rm -f risk

.PHONY: clean
