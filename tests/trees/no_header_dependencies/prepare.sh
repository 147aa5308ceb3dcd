sed '/#include/d; s/^int work/static inline int work/' work.c > work.h
echo 'int unused;' > work.c
make
