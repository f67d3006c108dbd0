// MPI_Info_get_string cuts the value to the buffer, terminates it, writes nothing beyond it, and returns the size needed.
#include "check.h"

int main(void) {
    begin();
    const char *value = "lavender"; /* needs 9 bytes */
    char buf[16];
    int len = 0, found = 0;
    MPI_Info info;
    MPI_Info_create(&info);
    MPI_Info_set(info, "colour", "a longer value that gets replaced");
    MPI_Info_set(info, "colour", value);
    MPI_Info_get_string(info, "colour", &len, NULL, &found);
    EQ(found != 0, 1);
    EQ(len, 9);
    for (int room = 1; room <= 10; room++) {
        int kept = room - 1 < 8 ? room - 1 : 8;
        memset(buf, '#', sizeof buf);
        len = room;
        MPI_Info_get_string(info, "colour", &len, buf, &found);
        EQ(len, 9);
        EQ(memcmp(buf, value, kept), 0);
        EQ(buf[kept], '\0');
        EQ(buf[room], '#');
    }
    memset(buf, '#', sizeof buf);
    len = sizeof buf;
    MPI_Info_get_string(info, "absent", &len, buf, &found);
    EQ(found, 0);
    EQ(buf[0], '#');
    MPI_Info_free(&info);
    return end();
}
