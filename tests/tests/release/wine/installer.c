/* An installer for the tests: `installer VERSION ...` installs, and `installer /remove` removes.
 * Each run adds its command line to C:\installer.log. */

#include <stdio.h>
#include <string.h>
#include <windows.h>

#define KEY "SOFTWARE\\Microsoft\\Windows\\CurrentVersion\\Uninstall\\Till"

static void set(const char *name, const char *value) {
    RegSetKeyValueA(HKEY_LOCAL_MACHINE, KEY, name, REG_SZ, value, strlen(value) + 1);
}

int main(int count, char **words) {
    FILE *log = fopen("C:\\installer.log", "a");
    fprintf(log, "%s\n", GetCommandLineA());
    fclose(log);
    if (count < 2 || strcmp(words[1], "/fail") == 0) {
        return 7;
    } else if (strcmp(words[1], "/remove") == 0) {
        return RegDeleteKeyA(HKEY_LOCAL_MACHINE, KEY);
    } else if (GetFileAttributesA("data\\prices.txt") == INVALID_FILE_ATTRIBUTES) {
        return 8;
    }
    set("DisplayName", "Till (64-bit)");
    set("DisplayVersion", words[1]);
    return CopyFileA(words[0], "C:\\windows\\remove till.exe", FALSE) ? 3010 : 9;
}
