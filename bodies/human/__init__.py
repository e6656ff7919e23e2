"""The built-in human: MakeHuman's adult body, shaped by a `Physique`. Y is up, in metres, and it faces +Z."""
