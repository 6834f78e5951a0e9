"""A small ray caster. Both pipelines use it to render scenes whose true labels are known."""
