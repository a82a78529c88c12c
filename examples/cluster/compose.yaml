# PostgreSQL, three servers and nginx on one machine. docs/reference/postgres.md says how to start them.
name: rethread

x-server: &server
  build:
    context: ../..
    args:
      EXTRAS: postgres
  command: ["--public-url", "${PUBLIC_URL:?Set it to the address that people use, such as https://rethread.example.com}"]
  environment:
    RETHREAD_DATABASE_URL: postgresql://rethread@database/rethread
    PGPASSWORD: &password ${POSTGRES_PASSWORD:?Set it to a long random password}
  depends_on:
    database:
      condition: service_healthy
  ulimits:
    nofile: 65536  # one for each machine that waits for sync
  restart: unless-stopped
  stop_grace_period: 30s

# nginx looks up the servers' addresses when it starts, so it restarts after them.
x-serving: &serving
  condition: service_healthy
  restart: true

services:
  database:
    image: postgres:18
    environment:
      POSTGRES_USER: rethread
      POSTGRES_PASSWORD: *password
    volumes: ["database:/var/lib/postgresql"]
    shm_size: 256mb
    healthcheck:
      # Over TCP, because while the image sets up a new database it already answers on its socket.
      test: ["CMD", "pg_isready", "--host", "127.0.0.1", "--username", "rethread"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

  server1:
    <<: *server
    volumes: ["server1:/data"]
  server2:
    <<: *server
    volumes: ["server2:/data"]
  server3:
    <<: *server
    volumes: ["server3:/data"]

  proxy:
    image: nginx:stable
    ports: ["127.0.0.1:7337:7337"]  # plain HTTP, so put TLS in front of it
    volumes: ["./nginx.conf:/etc/nginx/nginx.conf:ro"]
    depends_on:
      server1: *serving
      server2: *serving
      server3: *serving
    ulimits:
      nofile: 65536
    restart: unless-stopped

volumes:
  database:
  server1:
  server2:
  server3:
