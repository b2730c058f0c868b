repository: quay.io/orchard/shop
