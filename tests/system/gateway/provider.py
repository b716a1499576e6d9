"""Stands in for an OpenID Connect provider whose files a web server offers from FOLDER.

provider.py FOLDER publish ISSUER KEY...   makes the keys, and publishes only these
provider.py FOLDER sign KEY ALG CLAIMS     prints a token
"""

import base64
import hmac
import json
import re
import subprocess
import sys
from pathlib import Path

folder = Path(sys.argv[1])


def openssl(*words, given=b""):
    return subprocess.run(["openssl", *words], input=given, capture_output=True, check=True).stdout


def encoded(data):
    return base64.urlsafe_b64encode(data).rstrip(b"=").decode()


def private_key(name):
    path = folder.parent / f"{name}.private"
    if not path.exists():
        kind = ["EC", "-pkeyopt", "ec_paramgen_curve:P-256"] if name.startswith("ec") else ["RSA"]
        path.write_bytes(openssl("genpkey", "-algorithm", *kind))
    return path


def public_jwk(name):
    if name.startswith("ec"):
        point = openssl("pkey", "-in", private_key(name), "-pubout", "-outform", "DER")[-64:]
        return {"kid": name, "kty": "EC", "crv": "P-256", "x": encoded(point[:32]), "y": encoded(point[32:])}
    modulus = openssl("rsa", "-in", private_key(name), "-noout", "-modulus").decode().partition("=")[2]
    return {"kid": name, "kty": "RSA", "use": "sig", "n": encoded(bytes.fromhex(modulus)), "e": "AQAB"}


def publish(issuer, *names):
    (folder / ".well-known").mkdir(parents=True, exist_ok=True)
    description = {"issuer": issuer, "jwks_uri": f"{issuer}/keys"}
    (folder / ".well-known/openid-configuration").write_text(json.dumps(description))
    (folder / "keys").write_text(json.dumps({"keys": [public_jwk(name) for name in names]}))


def signature(key, algorithm, text):
    if algorithm == "none":
        return b""
    if algorithm == "HS256":
        return hmac.digest(openssl("pkey", "-in", key, "-pubout"), text, "sha256")
    pss = ["-sigopt", "rsa_padding_mode:pss", "-sigopt", "rsa_pss_saltlen:digest"]
    padding = pss if algorithm == "PS256" else []
    signed = openssl("dgst", "-sha256", "-sign", key, *padding, given=text)
    if algorithm != "ES256":
        return signed
    numbers = re.findall(rb"INTEGER +:(\w+)", openssl("asn1parse", "-inform", "DER", given=signed))
    return b"".join(int(number, 16).to_bytes(32, "big") for number in numbers)


def sign(name, algorithm, claims):
    text = encoded(json.dumps({"alg": algorithm, "kid": name}).encode()) + "." + encoded(claims.encode())
    print(text + "." + encoded(signature(private_key(name), algorithm, text.encode())))


globals()[sys.argv[2]](*sys.argv[3:])
