/* A small module with names, line tables and a table, which generated modules lack. */
struct node { struct node *next; int (*visit)(struct node *); char name[64]; };

__attribute__((noinline)) int MPI_Barrier(struct node *comm) { return comm->name[0]; }

static inline int walk(struct node *at) {
    int sum = 0;
    for (; at; at = at->next) sum += at->visit(at);
    return sum;
}

struct node nodes[2] = {{nodes + 1, MPI_Barrier, "first"}};

void _start(void) { nodes[walk(nodes)] = nodes[MPI_Barrier(nodes)]; }
