mkdir data
truncate -s 65M data/huge.bin
