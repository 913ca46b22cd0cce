#!/bin/sh
# Gives Grafana a random password at its first start, in place of the well-known one.
set -eu
file=/var/lib/grafana/admin-password
[ -s "$file" ] || (umask 077 && od -An -N16 -tx1 /dev/urandom | tr -d ' \n' > "$file")
GF_SECURITY_ADMIN_PASSWORD=$(cat "$file")
export GF_SECURITY_ADMIN_PASSWORD
echo "Grafana: http://127.0.0.1:3000, user admin. For the password: docker compose exec grafana cat $file"
exec /run.sh
