// Point-to-point messages. Each rank of the first half has a partner in the second, and all pairs run at once.
#include "harness.h"

#define BURST 64
#define PARTITIONS 16

static int leads(void) { return rank < size / 2; }

static int partner(void) { return (rank + size / 2) % size; }

// A round trip.
static inline void bounce(void *from, void *to, int items, MPI_Datatype type) {
    if (leads()) MPI_Send(from, items, type, partner(), 0, MPI_COMM_WORLD);
    MPI_Recv(to, items, type, partner(), 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    if (!leads()) MPI_Send(to, items, type, partner(), 0, MPI_COMM_WORLD);
}

static void ping_pong(long round) {
    stamp(out, round);
    bounce(out, in, count, MPI_DOUBLE);
    require_stamp(in, round);
}

static void check_block(void) { require_middle(in, 0, 1); }

// The same in bytes, between addresses that agree in no alignment.
static void unaligned(long round) {
    int bytes = (count - 1) * sizeof(double);
    char *from = (char *)out + 1, *to = (char *)in + (leads() ? 3 : 6);
    from[0] = from[bytes - 1] = round;
    bounce(from, to, bytes, MPI_BYTE);
    require(to[0] == (char)round && to[bytes - 1] == (char)round);
}

static void check_unaligned(void) {
    require(!leads() || !memcmp((char *)in + 3, (char *)out + 1, (count - 1) * sizeof(double)));
}

static MPI_Datatype every_other;

static void prepare_strided(void) {
    MPI_Type_vector(count, 1, 2, MPI_DOUBLE, &every_other);
    MPI_Type_commit(&every_other);
}

// The same with every other double, on both sides.
static void strided(long round) {
    out[0] = out[2 * count - 2] = round;
    bounce(out, in, 1, every_other);
    require(in[0] == round && in[2 * count - 2] == round);
}

static void check_strided(void) {
    for (int i = 1; i < 2 * count - 2; i++) require(in[i] == (i % 2 ? 0 : i));
    MPI_Type_free(&every_other);
}

static void acknowledge(void) {
    if (leads()) MPI_Recv(NULL, 0, MPI_BYTE, partner(), 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    else MPI_Send(NULL, 0, MPI_BYTE, partner(), 1, MPI_COMM_WORLD);
}

static void check_partners_block(void) {
    if (!leads()) check_block();
}

// The data goes one way as many nonblocking messages, and an empty one comes back.
static void burst(long round) {
    MPI_Request requests[BURST];
    int each = count / BURST;
    stamp(out, round);
    for (int i = 0; i < BURST; i++) {
        if (leads()) MPI_Isend(out + i * each, each, MPI_DOUBLE, partner(), 0, MPI_COMM_WORLD, requests + i);
        else MPI_Irecv(in + i * each, each, MPI_DOUBLE, partner(), 0, MPI_COMM_WORLD, requests + i);
    }
    MPI_Waitall(BURST, requests, MPI_STATUSES_IGNORE);
    if (!leads()) require_stamp(in, round);
    acknowledge();
}

static MPI_Request parts;

static void prepare_partitioned(void) {
    int each = count / PARTITIONS;
    if (leads()) MPI_Psend_init(out, PARTITIONS, each, MPI_DOUBLE, partner(), 0, MPI_COMM_WORLD, MPI_INFO_NULL, &parts);
    else MPI_Precv_init(in, PARTITIONS, each, MPI_DOUBLE, partner(), 0, MPI_COMM_WORLD, MPI_INFO_NULL, &parts);
}

// The same as the partitions of one send.
static void partitioned(long round) {
    stamp(out, round);
    MPI_Start(&parts);
    for (int i = 0; leads() && i < PARTITIONS; i++) MPI_Pready(i, parts);
    MPI_Wait(&parts, MPI_STATUS_IGNORE);
    if (!leads()) require_stamp(in, round);
    acknowledge();
}

static void check_partitioned(void) {
    check_partners_block();
    MPI_Request_free(&parts);
}

// Each rank of a ring swaps a block with both of its neighbours.
static void halo(long round) {
    MPI_Request requests[4];
    int sides[2] = {(rank + size - 1) % size, (rank + 1) % size};
    for (int side = 0; side < 2; side++) {
        MPI_Irecv(in + side * count, count, MPI_DOUBLE, sides[side], !side, MPI_COMM_WORLD, requests + side);
    }
    for (int side = 0; side < 2; side++) {
        stamp(out + side * count, round + rank);
        MPI_Isend(out + side * count, count, MPI_DOUBLE, sides[side], side, MPI_COMM_WORLD, requests + 2 + side);
    }
    MPI_Waitall(4, requests, MPI_STATUSES_IGNORE);
    for (int side = 0; side < 2; side++) require_stamp(in + side * count, round + sides[side]);
}

static void check_halo(void) {
    for (int side = 0; side < 2; side++) require_middle(in + side * count, !side * count, 1);
}

const struct operation operations[] = {
    {"ping-pong", ping_pong, check_block},
    {"unaligned", unaligned, check_unaligned},
    {"strided", strided, check_strided, prepare_strided},
    {"burst", burst, check_partners_block},
    {"partitioned", partitioned, check_partitioned, prepare_partitioned},
    {"halo", halo, check_halo},
    {0},
};
