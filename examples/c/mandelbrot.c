// A master that draws the Mandelbrot set with whatever helpers come, for as long as each stays.
//
//   rmpi-wasm relay
//   rmpi-wasm run --relay ws://127.0.0.1:7470 --dir . mandelbrot.wasm master
//   rmpi-wasm run --relay ws://127.0.0.1:7470 --browser -n 2 mandelbrot.wasm helper
//
// Start and stop helpers at will: a row that one has not handed in goes to another.
//
// With no argument, or slowly with `together`, one job's ranks draw it as equals. Under --survive
// they finish whichever of them fail, or whichever tabs close.
#include <complex.h>
#include <mpi-ext.h>
#include <mpi.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { WIDTH = 600, HEIGHT = 400, MOST_HELPERS = 256, NO_ROW = -1, BAND = 20 };
// These microseconds a row leave a person time to join and to leave.
enum { PAUSE = 50000 };
static unsigned char picture[HEIGHT][WIDTH];

static void draw(int y, unsigned char *row) {
    for (int x = 0; x < WIDTH; x++) {
        double complex c = x / 200.0 - 2 + (y / 200.0 - 1) * I;
        int steps = 0;
        for (double complex z = 0; steps < 51 && cabs(z) < 2; steps++) z = z * z + c;
        row[x] = 255 - 5 * steps;
    }
}

static void help(void) {
    char port[MPI_MAX_PORT_NAME];
    MPI_Comm master;
    while (MPI_Lookup_name("mandelbrot", MPI_INFO_NULL, port)) usleep(100000);
    if (MPI_Comm_connect(port, MPI_INFO_NULL, 0, MPI_COMM_SELF, &master)) return;
    int y;
    while (!MPI_Recv(&y, 1, MPI_INT, 0, 0, master, MPI_STATUS_IGNORE) && y != NO_ROW) {
        draw(y, picture[y]);
        usleep(PAUSE);
        MPI_Send(picture[y], WIDTH, MPI_BYTE, 0, 0, master);
    }
    MPI_Comm_free(&master);
}

static MPI_Comm helpers[MOST_HELPERS];
static MPI_Request drawing[MOST_HELPERS];
static int rows[MOST_HELPERS], count, to_do[HEIGHT], undrawn;

static void drop(int helper) {
    MPI_Comm_free(&helpers[helper]);
    count--;
    helpers[helper] = helpers[count], drawing[helper] = drawing[count], rows[helper] = rows[count];
}

// If the helper has gone, the receive fails.
static void employ(int helper) {
    int y = rows[helper] = to_do[--undrawn];
    MPI_Send(&y, 1, MPI_INT, 0, 0, helpers[helper]);
    MPI_Irecv(picture[y], WIDTH, MPI_BYTE, 0, 0, helpers[helper], &drawing[helper]);
}

static void lead(const char *port) {
    MPI_Info at_once;
    MPI_Info_create(&at_once);
    MPI_Info_set(at_once, "timeout", "0");
    while (undrawn < HEIGHT) to_do[undrawn] = undrawn, undrawn++;
    for (int drawn = 0; drawn < HEIGHT;) {
        if (count < MOST_HELPERS && !MPI_Comm_accept(port, count ? at_once : MPI_INFO_NULL, 0, MPI_COMM_SELF, &helpers[count])) {
            drawing[count++] = MPI_REQUEST_NULL;
            printf("A helper has joined, with %d rows drawn\n", drawn);
        }
        for (int helper = 0; helper < count && undrawn > 0; helper++)
            if (drawing[helper] == MPI_REQUEST_NULL) employ(helper);
        int helper;
        if (MPI_Waitany(count, drawing, &helper, MPI_STATUS_IGNORE) == MPI_SUCCESS) {
            drawn++;
        } else {
            printf("A helper has left, and row %d goes to another\n", to_do[undrawn++] = rows[helper]);
            drop(helper);
        }
        fflush(stdout);
    }
    for (; count > 0; drop(0)) MPI_Send(&(int){NO_ROW}, 1, MPI_INT, 0, 0, helpers[0]);
    MPI_Info_free(&at_once);
}

static int save(void) {
    long sum = 0;
    for (int i = 0; i < WIDTH * HEIGHT; i++) sum += picture[i / WIDTH][i % WIDTH];
    FILE *file = fopen("mandelbrot.pgm", "wb");
    if (!file || fprintf(file, "P5 %d %d 255\n", WIDTH, HEIGHT) < 0 || !fwrite(picture, sizeof picture, 1, file) || fclose(file))
        return perror("mandelbrot.pgm"), 1;
    printf("mandelbrot.pgm has a mean shade of %.4f\n", (double)sum / sizeof picture);
    return 0;
}

// Whether a step has worked on all ranks. If not, the team becomes its survivors.
static int has_worked_everywhere(int has_worked, MPI_Comm *team) {
    if (!has_worked) MPIX_Comm_revoke(*team);
    if (MPIX_Comm_agree(*team, &has_worked) == MPI_SUCCESS && has_worked) return 1;
    MPI_Comm old = *team;
    MPIX_Comm_shrink(old, team);
    MPI_Comm_free(&old);
    return 0;
}

// Each rank keeps the whole picture, so any that is left can save it.
static int draw_together(int pause) {
    MPI_Comm team;
    MPI_Comm_dup(MPI_COMM_WORLD, &team);
    MPI_Comm_set_errhandler(team, MPI_ERRORS_RETURN);
    int status = 0;
    for (int top = 0; top <= HEIGHT;) {
        int rank, size, error = MPI_SUCCESS;
        MPI_Comm_rank(team, &rank);
        MPI_Comm_size(team, &size);
        if (top < HEIGHT) {
            unsigned char own[BAND][WIDTH] = {0};
            for (int y = rank; y < BAND; y += size) draw(top + y, own[y]), usleep(pause);
            error = MPI_Allreduce(own, picture[top], sizeof own, MPI_BYTE, MPI_BOR, team);
        } else if (rank == 0) {
            status = save();
        }
        if (has_worked_everywhere(error == MPI_SUCCESS, &team)) top += BAND;
    }
    MPI_Comm_free(&team);
    return status;
}

int main(int argc, char **argv) {
    MPI_Init(&argc, &argv);
    // New communicators inherit this, so that a helper's end is an error code and not ours.
    MPI_Comm_set_errhandler(MPI_COMM_SELF, MPI_ERRORS_RETURN);
    int rank, status = 0;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (argc < 2 || !strcmp(argv[1], "together")) {
        status = draw_together(argc < 2 ? 0 : PAUSE);
    } else if (rank == 0 && strcmp(argv[1], "helper")) {
        char port[MPI_MAX_PORT_NAME];
        MPI_Open_port(MPI_INFO_NULL, port);
        if (MPI_Publish_name("mandelbrot", MPI_INFO_NULL, port)) return fputs("Another master is running\n", stderr), 1;
        lead(port);
        MPI_Close_port(port);
        status = save();
    } else {
        help();
    }
    MPI_Finalize();
    return status;
}
