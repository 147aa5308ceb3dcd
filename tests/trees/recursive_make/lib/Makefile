work.o: work.c
