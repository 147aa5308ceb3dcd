all:
	$(MAKE) -C lib
	cd app && $(MAKE)
