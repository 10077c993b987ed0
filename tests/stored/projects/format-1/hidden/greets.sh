#!/bin/sh
grep -q "^H"
