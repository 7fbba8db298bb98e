/* The kernels as an ARM program that serves tests/engine/neon.py. The two share the file that argv[1] names. */

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "replay.c"

static void tell(Int word) { fwrite(&word, sizeof word, 1, stdout), fflush(stdout); }

static Int in_torch(Int place) {
    tell(place);
    return fread(&place, sizeof place, 1, stdin) ? place : 0;
}

int main(int argc, char **argv) {
    int file = open(argv[1], O_RDWR);
    tell((Int)mmap(0, lseek(file, 0, SEEK_END), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0));
    puts(names()), fflush(stdout);
    for (Int a[10]; fread(a, sizeof a, 1, stdin);) /* a place is never negative, so an outcome is */
        tell(-1 - replay((void *)a[0], a[1], (void *)a[2], a[3], (void *)a[4], a[5], a[6], a[7], (void *)a[8],
                         (void *)a[9], in_torch));
}
