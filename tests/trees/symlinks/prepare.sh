mkdir src ../elsewhere
mv work.c src
ln -s "$PWD/src/work.c" work.c
mv work.h ../elsewhere
ln -s ../elsewhere/work.h work.h
ln -s nowhere dangling
ln -s . circle
ln -s .. above
