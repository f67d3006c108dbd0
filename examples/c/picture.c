// Draws the Mandelbrot set into one file. The ranks take the rows in turn, and each one's view of
// the file shows only its own. Run it with `--dir .`.
#include <complex.h>
#include <mpi.h>
#include <stdio.h>

enum { WIDTH = 600, HEIGHT = 400 };
static const char HEADER[] = "P5 600 400 255\n";
static unsigned char rows[HEIGHT][WIDTH];

static int shade(double complex c) {
    int steps = 0;
    for (double complex z = 0; steps < 51 && cabs(z) < 2; steps++) z = z * z + c;
    return 255 - 5 * steps;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    int rank, size, count = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    for (int y = rank; y < HEIGHT; y += size, count++)
        for (int x = 0; x < WIDTH; x++) rows[count][x] = shade(x / 200.0 - 2 + (y / 200.0 - 1) * I);

    // By default, a file's errors are only returned.
    MPI_File_set_errhandler(MPI_FILE_NULL, MPI_ERRORS_ARE_FATAL);
    MPI_File file;
    MPI_File_open(MPI_COMM_WORLD, "picture.pgm", MPI_MODE_CREATE | MPI_MODE_WRONLY, MPI_INFO_NULL, &file);
    int header = sizeof HEADER - 1;
    if (rank == 0) MPI_File_write(file, HEADER, header, MPI_CHAR, MPI_STATUS_IGNORE);

    MPI_Datatype my_rows;
    MPI_Type_vector(count, WIDTH, size * WIDTH, MPI_BYTE, &my_rows);
    MPI_Type_commit(&my_rows);
    MPI_File_set_view(file, header + rank * WIDTH, MPI_BYTE, my_rows, "native", MPI_INFO_NULL);
    MPI_File_write_all(file, rows, count * WIDTH, MPI_BYTE, MPI_STATUS_IGNORE);

    MPI_Offset bytes;
    MPI_File_get_size(file, &bytes);
    if (rank == 0) printf("picture.pgm has %lld bytes\n", (long long)bytes);
    MPI_Type_free(&my_rows);
    MPI_File_close(&file);
    MPI_Finalize();
}
