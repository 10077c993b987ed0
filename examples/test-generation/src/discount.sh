#!/bin/sh
# Rule: from 10 print 15, else 0
if [ "$1" -ge 10 ]; then echo 15; else echo 0; fi
