import polars as pl
import pytest

from pairs.mining.counting.credentials import mask_credentials


@pytest.mark.parametrize(
    "template",
    [
        "my password is {} thanks",
        "PASSWD: {}",
        "pwd = {}",
        "my pasword was {}",
        "login password is {}",
        "the password for the router is {}",
        "changed my password to {}",
        "password {}",
        "wifi pass {}",
        "passcode is: {}",
        "pin is {}",
        "token: {}",
        '"secret": {}',
        "密码是{}，谢谢",
        "wifi密码 {}",
    ],
)
@pytest.mark.parametrize("value", ["Sunshinne", "sunshinne", "Butterfly", "passw0rd", "sun-shinne!"])
def test_value_after_cue_is_masked(template, value):
    assert mask_credentials(pl.Series(["hose", template.format(value)])).to_list() == ["hose", template.format("□")]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("login jsmith sunshine", "login □ □"),
        ("login john sunshinne", "login □ □"),
        ("login: jsmith Sunshinne", "login: □ □"),
        ("pass Butterflly", "pass □"),
        ("my password is sunshine", "my password is □"),
        ('passphrase is "corect horse" ok', "passphrase is □ ok"),
        ("密码是芝麻开门", "密码是□"),
    ],
)
def test_credential_forms_are_masked(text, expected):
    assert mask_credentials(pl.Series([text])).item() == expected


@pytest.mark.parametrize(
    "text",
    [
        "password reset",
        "Password Reset",
        "boarding pass printer",
        "boarding pass is unreadable",
        "pass the exam",
        "login page",
        "login page brokn",
        "my password is wrong.",
        "rolling pin woodden",
        "passport is expird",
        "忘记密码怎么办",
        "密码是多少",
    ],
)
def test_text_without_credentials_is_unchanged(text):
    assert mask_credentials(pl.Series([text])).item() == text
