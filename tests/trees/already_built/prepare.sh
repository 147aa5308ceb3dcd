make
touch -d tomorrow main.o work.o prog
