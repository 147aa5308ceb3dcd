prog: main.o work.o shape.o plain.o preprocessed.o
	$(CXX) $^ -o $@
