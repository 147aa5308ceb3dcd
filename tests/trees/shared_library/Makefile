prog: main.o libwork.so
	$(CC) main.o -L. -lwork -Wl,-rpath,$(CURDIR) -o $@
libwork.so: work.c
	$(CC) -shared -fPIC -Wl,-soname,libwork.so.1 $< -o libwork.so.1.0
	ln -sf libwork.so.1.0 libwork.so.1
	ln -sf libwork.so.1 $@
