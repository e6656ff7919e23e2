"""Upstream's clean-up of a prompt. Kimodo was trained with it, so its quirks are kept."""


def sanitise(prompt: str) -> str:
    """Apply it once only: a second pass can change the text again."""
    text = " ".join(prompt.split())
    if not text:
        return ""
    start = next((place for place, character in enumerate(text) if character.isalnum()), len(text) - 1)
    text = text[start:].capitalize()
    end = len(text)
    while end > 1 and not (text[end - 1].isalnum() or text[end - 1] in ".!?\"])'"):
        end -= 1
    text = text[:end] if text[end - 1] in ".!?" else text[:end] + "."
    for mark in ".!?":
        sentences = (sentence.strip() for sentence in text.split(mark))
        text = f"{mark} ".join(sentence[:1].capitalize() + sentence[1:] for sentence in sentences).strip()
    return text
