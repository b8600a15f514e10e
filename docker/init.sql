-- Run once, as the superuser, when the server is first created. All else runs as the role `app`.
\getenv password APP_PASSWORD
CREATE ROLE app LOGIN PASSWORD :'password';
CREATE DATABASE app OWNER app;
\connect app
CREATE EXTENSION vector;
