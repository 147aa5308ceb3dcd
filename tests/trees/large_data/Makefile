prog: main.o work.o
	test -s data/huge.bin
	$(CC) $^ -o $@
