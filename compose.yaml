# PROJECT=./my-project POSTGRES_PASSWORD=… docker compose up
services:
  chainwake:
    build: .
    command: run --host 0.0.0.0 --database postgres://postgres:${POSTGRES_PASSWORD:?}@postgres/postgres
    environment:
      CHAINWAKE_LOG_FORMAT: json
    ports: ["127.0.0.1:4350:4350"]
    volumes: ["${PROJECT:-./examples/governance}:/project", "archive:/project/.chainwake"]
    depends_on: [postgres]
    restart: unless-stopped
  postgres:
    image: postgres:15
    environment:
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?}
    volumes: ["postgres:/var/lib/postgresql/data"]
    restart: unless-stopped
volumes:
  archive:
  postgres:
