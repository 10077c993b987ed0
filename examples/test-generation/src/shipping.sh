#!/bin/sh
# Rule: from 50 print 0, else 5
if [ "$1" -ge 50 ]; then echo 0; else echo 5; fi
