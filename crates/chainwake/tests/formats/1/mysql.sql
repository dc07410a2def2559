CREATE TABLE `_chainwake_history` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `_chainwake_history` VALUES ('mainnet:000000000006:0000000000','{\"pinned_to\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\",\"is_inside\":false,\"submission\":\"mainnet:0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d:note:\",\"news\":{\"Accepted\":{\"hash\":\"0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d\",\"kind\":\"note\",\"data\":\"\\\"handed over\\\"\",\"is_signed\":false,\"from\":\"0xd232c9e94da12069f2f2c0b995fbd808bf835065\"}}}');
INSERT INTO `_chainwake_history` VALUES ('mainnet:000000000006:0000000001','{\"pinned_to\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\",\"is_inside\":false,\"submission\":\"mainnet:0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d:note:\",\"news\":{\"Mined\":{\"block\":[{\"number\":1,\"hash\":\"0xc54d728042eeaa0cc54d728042eeaa0d15d7e3ab1c5f7a98e40531f30bc5537f\"},1700000021],\"from\":\"0xd232c9e94da12069f2f2c0b995fbd808bf835065\",\"has_succeeded\":true,\"logs\":[{\"address\":\"0xbdb85f20ae49c1391beada9f954331189e75ed2f\",\"topics\":[\"0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef\",\"0x000000000000000000000000d232c9e94da12069f2f2c0b995fbd808bf835065\",\"0x000000000000000000000000d232c9e94da12069f2f2c0b995fbd808bf835065\"],\"data\":\"0x000000000000000000000000000000000000000000000000000001fc7c60f1e1\",\"logIndex\":\"0x0\",\"transactionIndex\":\"0x0\"}]}}}');
INSERT INTO `_chainwake_history` VALUES ('mainnet:000000000006:0000000002','{\"pinned_to\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\",\"is_inside\":false,\"submission\":\"mainnet:0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d:note:\",\"news\":\"Final\"}');
CREATE TABLE `_chainwake_journal` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `_chainwake_journal` VALUES ('0000000000000003','{\"content\":{\"chain\":\"mainnet\",\"first\":5,\"block\":{\"number\":5,\"hash\":\"0x605864069d911174605864069d911171fe080ceafaf2968a4d8012411994845d\",\"timestamp\":1700000062,\"logs\":[{\"address\":\"0xbdb85f20ae49c1391beada9f954331189e75ed2f\",\"topics\":[\"0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef\",\"0x0000000000000000000000006a5b440196a4e7978b214218f9557a27c71bda4d\",\"0x0000000000000000000000006a5b440196a4e7978b214218f9557a27c71bda4d\"],\"data\":\"0x00000000000000000000000000000000000000000000000000000001caf19077\",\"transactionHash\":\"0xe5df343c1c579d9631cbab96f1b780aace764cde167fc0480db1d78a45033ded\",\"transactionIndex\":0,\"logIndex\":0}],\"operations\":[]},\"notices\":null,\"answers\":[],\"counts\":{\"logs\":1,\"events\":1,\"undecodable\":0,\"skipped\":0}},\"undo\":[{\"entity\":\"Transfer\",\"row\":{\"id\":\"31337-000000000005-000000-0000000000\"},\"existed\":false},{\"entity\":\"Account\",\"row\":{\"id\":\"0x6a5b440196a4e7978b214218f9557a27c71bda4d\"},\"existed\":false}]}');
INSERT INTO `_chainwake_journal` VALUES ('0000000000000004','{\"content\":{\"chain\":\"mainnet\",\"first\":6,\"block\":{\"number\":6,\"hash\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\",\"timestamp\":1700000075,\"logs\":[{\"address\":\"0xbdb85f20ae49c1391beada9f954331189e75ed2f\",\"topics\":[\"0xddf252ad1be2c89b69c2b068fc378daa952ba7f163c4a11628f55a4df523b3ef\",\"0x000000000000000000000000c1381a0220147bb6e77f8b0cc1e0ec365391446a\",\"0x0000000000000000000000006a5b440196a4e7978b214218f9557a27c71bda4d\"],\"data\":\"0x0000000000000000000000000000000000000000000000019a27e6d0171c4ab7\",\"transactionHash\":\"0x27da9e3713ff6cd95dffce07419d86f08f612fd57187833f0239c43ad4d42edb\",\"transactionIndex\":0,\"logIndex\":0}],\"operations\":[]},\"notices\":null,\"answers\":[],\"counts\":{\"logs\":1,\"events\":1,\"undecodable\":0,\"skipped\":0}},\"undo\":[{\"entity\":\"Transfer\",\"row\":{\"id\":\"31337-000000000006-000000-0000000000\"},\"existed\":false},{\"entity\":\"Account\",\"row\":{\"id\":\"0xc1381a0220147bb6e77f8b0cc1e0ec365391446a\"},\"existed\":false},{\"entity\":\"Account\",\"row\":{\"id\":\"0x6a5b440196a4e7978b214218f9557a27c71bda4d\",\"balance\":\"0\"},\"existed\":true}]}');
INSERT INTO `_chainwake_journal` VALUES ('0000000000000005','{\"content\":{\"chain\":\"mainnet\",\"first\":7,\"block\":{\"number\":6,\"hash\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\",\"timestamp\":1700000075,\"logs\":[],\"operations\":[]},\"notices\":{\"start\":0,\"end\":1},\"answers\":[[{\"FirstBlock\":{\"height\":6,\"time\":0}},{\"Block\":[{\"number\":6,\"hash\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\"},1700000075]}]],\"counts\":{\"logs\":0,\"events\":0,\"undecodable\":0,\"skipped\":0}},\"undo\":[{\"entity\":\"_chainwake_submission\",\"row\":{\"id\":\"mainnet:0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d:note:\"},\"existed\":false},{\"entity\":\"Note\",\"row\":{\"id\":\"submission\"},\"existed\":false}]}');
INSERT INTO `_chainwake_journal` VALUES ('0000000000000006','{\"content\":{\"chain\":\"mainnet\",\"first\":7,\"block\":{\"number\":6,\"hash\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\",\"timestamp\":1700000075,\"logs\":[],\"operations\":[]},\"notices\":{\"start\":1,\"end\":3},\"answers\":[[{\"FirstBlock\":{\"height\":6,\"time\":0}},{\"Block\":[{\"number\":6,\"hash\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\"},1700000075]}]],\"counts\":{\"logs\":0,\"events\":0,\"undecodable\":0,\"skipped\":0}},\"undo\":[{\"entity\":\"_chainwake_submission\",\"row\":{\"id\":\"mainnet:0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d:note:\",\"data\":\"{\\\"hash\\\":\\\"0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d\\\",\\\"kind\\\":\\\"note\\\",\\\"data\\\":\\\"\\\\\\\"handed over\\\\\\\"\\\",\\\"is_signed\\\":false,\\\"from\\\":\\\"0xd232c9e94da12069f2f2c0b995fbd808bf835065\\\",\\\"status\\\":\\\"pending\\\",\\\"is_final\\\":false,\\\"block\\\":null,\\\"replaced_by\\\":null,\\\"lacks_event\\\":false,\\\"logs\\\":[],\\\"changed_at\\\":6}\"},\"existed\":true},{\"entity\":\"Note\",\"row\":{\"id\":\"submission\",\"text\":\"handed over\"},\"existed\":true}]}');
CREATE TABLE `_chainwake_offchain` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `_chainwake_offchain` VALUES ('claim:mainnet:0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d:note:','{\"chain\":\"mainnet\",\"hash\":\"0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d\",\"kind\":\"note\",\"signer\":null,\"data\":\"\\\"handed over\\\"\",\"received\":1798905090196,\"sent\":{\"from\":\"0xd232c9e94da12069f2f2c0b995fbd808bf835065\",\"nonce\":65536,\"intent\":\"0xd80ba5e83f84c30a85ecb4f4824cf19a028ecbd3804e017481699abd76cc8707\"},\"unseen_since\":null}');
INSERT INTO `_chainwake_offchain` VALUES ('format','{\"format\":1}');
INSERT INTO `_chainwake_offchain` VALUES ('open:mainnet:0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d:note:','');
CREATE TABLE `_chainwake_outbox` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
CREATE TABLE `_chainwake_skipped` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
CREATE TABLE `_chainwake_state` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `_chainwake_state` VALUES ('chain:mainnet','{\"name\":\"mainnet\",\"id\":31337,\"start\":0,\"end\":null,\"height\":6,\"hash\":\"0xd6624695f3e5fc71d6624695f3e5fc7793125b770e6575ac19f1790763cd77d2\",\"finalizedHeight\":4,\"anchor\":{\"number\":4,\"hash\":\"0xeb6746f9d2b2c59aeb6746f9d2b2c59efa6ee21d80f0d31cf7ab6826a778755d\"},\"head\":6,\"caughtUp\":true,\"logs\":5,\"events\":5,\"undecodable\":0,\"skipped\":0,\"blocksPerSecond\":7.705500254381606,\"eventsPerSecond\":5.503928753129718,\"problem\":null,\"stalled\":false,\"vitals\":{\"endpoints\":[{\"origin\":\"http://127.0.0.1:34137\",\"calls\":51,\"errors\":0,\"isFailing\":false}],\"reorgs\":0,\"recentReorgs\":[],\"repairs\":0,\"seconds\":[3.066106461,6.412e-6,0.144885746,0.051943988],\"bottleneck\":\"idle\",\"speeds\":[]},\"updatedAt\":1798905093355}');
INSERT INTO `_chainwake_state` VALUES ('manifest','{\"format\":1,\"schema\":\"type Account @entity {\\n  id: ID!\\n  balance: BigInt!\\n}\\n\\ntype Transfer @entity {\\n  id: ID!\\n  from: String! @index\\n  to: String! @index\\n  value: BigInt!\\n  blockNumber: Int!\\n  timestamp: DateTime!\\n  transactionHash: String!\\n}\\n\\ntype Note @entity {\\n  text: String!\\n}\\n\",\"fingerprint\":\"0xfd82e3f32da4c6154cd0abeac195d7b59c2bdccca0fe293b0a22746ec676e4de\",\"tables\":[\"_chainwake_state\",\"_chainwake_journal\",\"account\",\"transfer\",\"note\",\"_chainwake_timer\",\"_chainwake_tracked\",\"_chainwake_skipped\",\"_chainwake_submission\",\"_chainwake_outbox\"]}');
INSERT INTO `_chainwake_state` VALUES ('stamps','{\"session\":1798905090070199880,\"commit\":7,\"entities\":{\"Account\":1,\"Note\":5,\"Transfer\":1,\"_chainwake_submission\":6,\"_chainwake_timer\":0}}');
CREATE TABLE `_chainwake_submission` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `_chainwake_submission` VALUES ('mainnet:0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d:note:','{\"hash\":\"0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d\",\"kind\":\"note\",\"data\":\"\",\"is_signed\":false,\"from\":\"0xd232c9e94da12069f2f2c0b995fbd808bf835065\",\"status\":\"succeeded\",\"is_final\":true,\"block\":[{\"number\":1,\"hash\":\"0xc54d728042eeaa0cc54d728042eeaa0d15d7e3ab1c5f7a98e40531f30bc5537f\"},1700000021],\"replaced_by\":null,\"lacks_event\":false,\"logs\":[],\"changed_at\":6}');
CREATE TABLE `_chainwake_timer` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `_chainwake_timer` VALUES ('mainnet:block:00000000000000000010:000000000000:0000000000000000','{\"name\":\"note\",\"payload\":[\"due\"]}');
CREATE TABLE `_chainwake_tracked` (
  `id` varchar(512) NOT NULL,
  `data` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
CREATE TABLE `account` (
  `id` varchar(512) NOT NULL,
  `balance` text NOT NULL,
  `_balance` varbinary(520) GENERATED ALWAYS AS (left(cast(if(left(`balance`,1) = '-',concat('0',9999 - octet_length(substring_index(`balance`,'.',1)),replace(replace(replace(replace(replace(replace(replace(replace(replace(replace(`balance`,'0','j'),'1','i'),'2','h'),'3','g'),'4','f'),'5','e'),'6','d'),'7','c'),'8','b'),'9','a'),'~'),concat(10000 + octet_length(substring_index(`balance`,'.',1)),`balance`)) as char charset binary),520)) VIRTUAL INVISIBLE,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `account` (`id`, `balance`, `_balance`) VALUES ('0x15a65b7e9f8bb8bae301f1cd08782673ad25380a','-422126997122555800559998328','09971-fhhihdaacihheeebjjeeaaabghb~');
INSERT INTO `account` (`id`, `balance`, `_balance`) VALUES ('0x225d4336d8dd11e70ebdb0ab202dbe5d61482b72','204546727468581584','10018204546727468581584');
INSERT INTO `account` (`id`, `balance`, `_balance`) VALUES ('0x682966e6417bf3b86fa502e589154c5920a8aeb2','422126997122555800559998328','10027422126997122555800559998328');
INSERT INTO `account` (`id`, `balance`, `_balance`) VALUES ('0x6a5b440196a4e7978b214218f9557a27c71bda4d','29554844861057485495','1002029554844861057485495');
INSERT INTO `account` (`id`, `balance`, `_balance`) VALUES ('0x859616647bed52e02f770a931096b4f0229c2677','-204546727468581584','09980-hjfefdchcfdbebiebf~');
INSERT INTO `account` (`id`, `balance`, `_balance`) VALUES ('0xc1381a0220147bb6e77f8b0cc1e0ec365391446a','-29554844861057485495','09978-haeefbffbdijecfbefae~');
INSERT INTO `account` (`id`, `balance`, `_balance`) VALUES ('0xd232c9e94da12069f2f2c0b995fbd808bf835065','0','100010');
CREATE TABLE `note` (
  `id` varchar(512) NOT NULL,
  `text` longtext NOT NULL,
  PRIMARY KEY (`id`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `note` VALUES ('submission','handed over');
CREATE TABLE `transfer` (
  `id` varchar(512) NOT NULL,
  `from` longtext NOT NULL,
  `to` longtext NOT NULL,
  `value` text NOT NULL,
  `_value` varbinary(520) GENERATED ALWAYS AS (left(cast(if(left(`value`,1) = '-',concat('0',9999 - octet_length(substring_index(`value`,'.',1)),replace(replace(replace(replace(replace(replace(replace(replace(replace(replace(`value`,'0','j'),'1','i'),'2','h'),'3','g'),'4','f'),'5','e'),'6','d'),'7','c'),'8','b'),'9','a'),'~'),concat(10000 + octet_length(substring_index(`value`,'.',1)),`value`)) as char charset binary),520)) VIRTUAL INVISIBLE,
  `block_number` int(11) NOT NULL,
  `timestamp` datetime(3) NOT NULL,
  `transaction_hash` longtext NOT NULL,
  PRIMARY KEY (`id`),
  KEY `_chainwake_08669951` (`from`(191)),
  KEY `_chainwake_43fd0310` (`to`(191))
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4 COLLATE=utf8mb4_nopad_bin ROW_FORMAT=DYNAMIC COMMENT='chainwake';
INSERT INTO `transfer` (`id`, `from`, `to`, `value`, `_value`, `block_number`, `timestamp`, `transaction_hash`) VALUES ('31337-000000000001-000000-0000000000','0xd232c9e94da12069f2f2c0b995fbd808bf835065','0xd232c9e94da12069f2f2c0b995fbd808bf835065','2183930114529','100132183930114529',1,'2023-11-14 22:13:41.000','0x4b42f1bc2e6a05d65bf324df6cb340d43a686cd8eed48432a37a4d7c25780c9d');
INSERT INTO `transfer` (`id`, `from`, `to`, `value`, `_value`, `block_number`, `timestamp`, `transaction_hash`) VALUES ('31337-000000000002-000000-0000000000','0x15a65b7e9f8bb8bae301f1cd08782673ad25380a','0x682966e6417bf3b86fa502e589154c5920a8aeb2','422126997122555800559998328','10027422126997122555800559998328',2,'2023-11-14 22:13:52.000','0x4236d706da688bf8cbd58816a0f05bd83562df44e3213d264e3ec06a774843d0');
INSERT INTO `transfer` (`id`, `from`, `to`, `value`, `_value`, `block_number`, `timestamp`, `transaction_hash`) VALUES ('31337-000000000004-000000-0000000000','0x859616647bed52e02f770a931096b4f0229c2677','0x225d4336d8dd11e70ebdb0ab202dbe5d61482b72','204546727468581584','10018204546727468581584',4,'2023-11-14 22:14:17.000','0x11dd2789047ff3b2aa719ba07865760f116b3240328faf2f5843b019d8213faf');
INSERT INTO `transfer` (`id`, `from`, `to`, `value`, `_value`, `block_number`, `timestamp`, `transaction_hash`) VALUES ('31337-000000000005-000000-0000000000','0x6a5b440196a4e7978b214218f9557a27c71bda4d','0x6a5b440196a4e7978b214218f9557a27c71bda4d','7699796087','100107699796087',5,'2023-11-14 22:14:22.000','0xe5df343c1c579d9631cbab96f1b780aace764cde167fc0480db1d78a45033ded');
INSERT INTO `transfer` (`id`, `from`, `to`, `value`, `_value`, `block_number`, `timestamp`, `transaction_hash`) VALUES ('31337-000000000006-000000-0000000000','0xc1381a0220147bb6e77f8b0cc1e0ec365391446a','0x6a5b440196a4e7978b214218f9557a27c71bda4d','29554844861057485495','1002029554844861057485495',6,'2023-11-14 22:14:35.000','0x27da9e3713ff6cd95dffce07419d86f08f612fd57187833f0239c43ad4d42edb');
