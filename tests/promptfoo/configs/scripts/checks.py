def is_palindrome(output: str, context: object) -> bool:
    return output == output[::-1]
