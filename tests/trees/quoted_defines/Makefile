CPPFLAGS = -DNAME='"a \"b\" c"' -D'TWICE(x)=((x) + (x))' -DQUOTE="'\"'"
prog: main.o work.o
	$(CC) $^ -o $@
