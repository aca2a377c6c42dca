CFLAGS ?= -O2

photo: main.o picture.o
	$(CC) $(LDFLAGS) -o $@ $^

main.o picture.o: picture.h

clean:
	rm -f photo *.o

.PHONY: clean
