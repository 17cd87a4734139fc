#!/bin/sh
echo "{{ pillar.shop.name }} $*" > /media/script.out
