# What the folder holds before the first run.
umask 022
mkdir -p old/inner site tidy/keep tidy/junk modes/sub pack/bundle/bin
touch old/inner/f site/stale tidy/keep/f tidy/junk/f tidy/a.log modes/sub/f blocker blocker2 in-the-way
printf 'one\n2\nthree\n' > changed
seq 1 30 > long
printf 'a\0b' > binary
echo secret > hidden
echo local > kept
printf 'port = 1\nhost = a\nport = 2' > replace.conf
printf 'first  word\n' > append.conf
echo original > original
echo moved > to-move
ln -s nowhere relinked
ln -s kept to-kept
echo tool > pack/bundle/bin/tool
tar -C pack -cf bundle.tar bundle
