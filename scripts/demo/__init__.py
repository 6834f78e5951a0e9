"""The demo: a rendered match, dive and swim, played through the real nodes and shipped models."""
