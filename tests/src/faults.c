/* Preloaded into a minion to give it a random generator and a resolver that a test controls.
 * Both follow files in the folder that SKOSH_TEST_FAULTS names. No look-up leaves the process. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <netdb.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static FILE *open_fault(const char *name) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", getenv("SKOSH_TEST_FAULTS"), name);
    return fopen(path, "re");
}

/* Fails while the file `no-entropy` exists. */
ssize_t getrandom(void *buffer, size_t length, unsigned flags) {
    FILE *broken = open_fault("no-entropy");
    if (!broken)
        return syscall(SYS_getrandom, buffer, length, flags);
    fclose(broken);
    errno = EIO;
    return -1;
}

/* Every name has the addresses in the file `addresses`. The word `hang` there hangs for good. */
int getaddrinfo(const char *name, const char *service, const struct addrinfo *hints,
                struct addrinfo **found) {
    __typeof__(getaddrinfo) *real = dlsym(RTLD_NEXT, "getaddrinfo");
    struct addrinfo numeric = {.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
    struct addrinfo **end = found;
    char word[64];
    FILE *addresses = open_fault("addresses");
    (void)name, (void)hints;
    *found = NULL;
    while (addresses && fscanf(addresses, "%63s", word) == 1) {
        while (!strcmp(word, "hang"))
            pause();
        if (!real(word, service, &numeric, end))
            end = &(*end)->ai_next;
    }
    if (addresses)
        fclose(addresses);
    return *found ? 0 : EAI_NONAME;
}
