mv work.c work.h lib
mv main.c app
